"""Real bugs of IREE 3.14 and iree-turbine 3.9 in published models. Exporting them takes transformers."""

from pathlib import Path

import torch

from benchmarks.pytorch.bugs import Case

REPOSITORIES = {
    "distilgpt2": "distilbert/distilgpt2",
    "whisper-tiny": "openai/whisper-tiny",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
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
    kind, inputs = transformers.AutoModelForCausalLM, {"input_ids": tokens}
    if "whisper" in name:
        kind = transformers.WhisperForConditionalGeneration
        inputs = {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens}
    model = kind.from_pretrained(REPOSITORIES[name], dtype=torch.float32).eval()
    model.register_forward_hook(lambda _, __, result: result.logits)  # the minifier lacks transformers' classes
    torch.export.save(torch.export.export(model, (), inputs | {"use_cache": False}), path)
    return path
