"""`--with onnx-checker`: the full checker, with strict shape inference."""

from oracles.tools.python_runner import PythonRunner, short_script_of


def load(model: str) -> None:
    import onnx

    # Given a path, the full check would write the inferred shapes back in some releases.
    loaded = onnx.load(model, load_external_data=False)
    try:
        onnx.checker.check_model(loaded, full_check=True)
    except onnx.checker.ValidationError:
        onnx.checker.check_model(model)  # only a path lets it find external data. A true fault shows again
        onnx.shape_inference.infer_shapes(loaded, check_type=True, strict_mode=True)


class OnnxChecker(PythonRunner):
    """It accepts or refuses a model, and runs nothing."""

    title, module, first_stage = "onnx-checker", "onnx", "check"
    load = load
    packages = ("onnx", "onnx-weekly")
    is_default, computes = True, False

    def short_script(self, *, runs: bool) -> str:
        return short_script_of("import onnx", "onnx.checker.check_model(onnx.load(sys.argv[1]), full_check=True)", "")
