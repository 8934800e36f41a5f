"""Programs that `torch.export` wrote."""

HOW_TO_EXPORT = """
  program = torch.export.export(model.eval(), example_inputs)
  torch.export.save(program, "model.pt2")"""
