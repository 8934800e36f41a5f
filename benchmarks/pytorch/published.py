"""Real bugs of IREE 3.14 and iree-turbine 3.9 in published models. Exporting them takes transformers."""

from pathlib import Path

import torch

from benchmarks.pytorch.bugs import Case

REPOSITORIES = {
    "distilgpt2": "distilbert/distilgpt2",
    "whisper-tiny": "openai/whisper-tiny",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "t5-small": "google-t5/t5-small",
    "dinov2-small": "facebook/dinov2-small",
}
CASES = {
    "distilgpt2": Case("iree", None, 1, "Could not deduce type"),
    "whisper-tiny": Case("iree", None, 1, "aten.diff"),
    "smollm2": Case("iree", None, 1, "__and__"),  # behind two other failures
}


def write(name: str, path: Path) -> Path:
    import transformers

    torch.manual_seed(0)
    tokens = torch.tensor([[464, 2068, 7586, 1831, 1804, 625, 262, 1693]])
    kind = transformers.AutoModelForCausalLM
    inputs: dict[str, object] = {"input_ids": tokens}
    if "whisper" in name:
        kind = transformers.WhisperForConditionalGeneration
        inputs = {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens}
    if "t5" in name:
        kind = transformers.T5ForConditionalGeneration
        inputs = {"input_ids": tokens, "decoder_input_ids": tokens[:, :5].clone()}
    inputs["use_cache"] = False
    if "dino" in name:
        kind, inputs = transformers.AutoModel, {"pixel_values": torch.randn(1, 3, 224, 224)}
    model = kind.from_pretrained(REPOSITORIES[name], dtype=torch.float32).eval()
    # The first result is the logits or the hidden state. The minifier lacks transformers' classes for results.
    model.register_forward_hook(lambda _, __, result: result[0])
    torch.export.save(torch.export.export(model, (), inputs), path)
    return path
