"""The projects behind the known tools, and the form in which each wants a bug report.

A tool's row names its project. A command of the user's has no row, so its project is found from the program's name.
"""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass

# Scripts import these to hold data, whatever tool they test.
DATA_PACKAGES = ("numpy", "ml_dtypes", "google")
# Scripts import these to hold or run models, but they can be under test too. The likeliest to be comes first.
MODEL_PACKAGES = ("onnxruntime", "onnx_ir", "onnx")
# The name of a package has one of these in it if it is a part of a compiler or a runtime.
COMPILER_PACKAGE = re.compile(r"iree|onnx|mlir|torch")
# Build machines have accounts with these names, which are also words in the projects' messages and IR.
ACCOUNT_NAMES = ("onnx", "iree", "llvm")
# A tool may need these environment variables to print the same failure.
VARIABLES = ("LLVM_SYMBOLIZER_PATH",)

_NO_ANSWER = "_No response_"  # GitHub writes this for a field that is left empty.


@dataclass(frozen=True, kw_only=True)
class IssueParts:
    """What an issue has to say, for a form to arrange. All of it is Markdown, apart from the names and switches."""

    problem: str
    # The tool's output: folded away to follow `problem`, and as a plain block for a field of its own.
    folded_output: str
    output: str
    steps: str
    context: str
    versions: str
    # The platform as an item for the list of versions, and two of its parts.
    platform_item: str
    distribution: str
    machine: str
    processor: str
    # The name of the repro's format, and whether a built-in tool ran it, which is then known to use the CPU.
    format: str
    is_builtin: bool
    # The step of the tool that failed, such as "import" or "run".
    stage: str
    # The execution provider that the user chose, as they typed it and as Markdown. Both are empty if they chose none.
    provider: str
    marked_provider: str

    @property
    def problem_and_output(self) -> str:
        return _paragraphs(self.problem, self.folded_output)

    @property
    def versions_and_platform(self) -> str:
        return f"{self.versions}\n{self.platform_item}".strip()


Sections = list[tuple[str, str]]  # Each is a heading and its text.


@dataclass(frozen=True)
class Project:
    """Where a tool's bugs are reported."""

    form: Callable[[IssueParts], Sections]
    # A regular expression for how the names of its programs and packages start, in lower case.
    names: str = ""
    title_tag: str = ""


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def _plain_form(parts: IssueParts, steps_heading: str = "To reproduce") -> Sections:
    return [
        ("Problem", parts.problem_and_output),
        (steps_heading, parts.steps),
        ("Version", parts.versions_and_platform),
        ("Context", parts.context),
    ]


def _llvm_form(parts: IssueParts) -> Sections:
    """LLVM has no form. Its guide asks for what reproduces the problem, the reduced test case, and the version."""
    return _plain_form(parts, steps_heading="Reduced test case")


def _iree_form(parts: IssueParts) -> Sections:
    component = {"import": "Frontends", "run": "Runtime"}.get(parts.stage, "Compiler")
    return [
        ("What happened?", parts.problem_and_output),
        ("Steps to reproduce your issue", parts.steps),
        ("What component(s) does this issue relate to?", component),
        ("Version information", parts.versions_and_platform),
        ("Additional context", parts.context),
    ]


def _onnxruntime_form(parts: IssueParts) -> Sections:
    is_on_cpu = parts.provider.removesuffix("ExecutionProvider").upper() in ("", "CPU")
    architectures = {"x86_64": "X64", "aarch64": "ARM64", "arm64": "ARM64"}
    return [
        ("Describe the issue", _paragraphs(parts.problem_and_output, parts.context)),
        ("To reproduce", parts.steps),
        ("Urgency", _NO_ANSWER),
        ("Platform", platform.system().replace("Darwin", "Mac")),
        ("OS Version", parts.distribution),
        ("ONNX Runtime Installation", "Other / Unknown"),
        ("ONNX Runtime Version or Commit ID", parts.versions),
        ("ONNX Runtime API", "Python"),
        ("Architecture", architectures.get(platform.machine(), parts.machine)),
        ("Execution Provider", "Default CPU" if is_on_cpu else parts.marked_provider.replace("ExecutionProvider", "")),
    ]


def _pytorch_form(parts: IssueParts) -> Sections:
    return [
        ("\N{BUG} Describe the bug", _paragraphs(parts.problem_and_output, parts.steps, parts.context)),
        ("Versions", _pytorch_versions(parts)),
    ]


def _pytorch_versions(parts: IssueParts) -> str:
    """The form asks for the output of collect_env.py. That lists the user's packages and paths, so we give its gist."""
    return f"{parts.versions_and_platform}\n- CPU: {parts.processor}"


def _pytorch_compiler_form(parts: IssueParts) -> Sections:
    """PyTorch's form for torch.compile has a field for logs, which its general form lacks."""
    return [
        ("\N{BUG} Describe the bug", _paragraphs(parts.problem, parts.steps, parts.context)),
        ("Error logs", parts.output or _NO_ANSWER),
        ("Versions", _pytorch_versions(parts)),
    ]


def _openvino_form(parts: IssueParts) -> Sections:
    """Only the user can tick the second box of its checklist."""
    checklist = (
        "- [x] This reports an issue, and is not a question.\n"
        "- [ ] I found no solution in the documentation or in other issues.\n"
        "- [x] There is code and data to reproduce it."
    )
    return [
        ("OpenVINO Version", parts.versions),
        ("Operating System", parts.distribution),
        ("Device used for inference", f"CPU: {parts.processor}" if parts.is_builtin else "See the script below."),
        ("Framework", parts.format),
        ("Model used", "The small model below"),
        ("Issue description", _paragraphs(parts.problem, parts.context)),
        ("Step-by-step reproduction", parts.steps),
        ("Relevant log output", parts.output or _NO_ANSWER),
        ("Issue submission checklist", checklist),
    ]


IREE = Project(_iree_form, "iree")
LLVM = Project(_llvm_form, "mlir-", title_tag="[mlir] ")
ONNXRUNTIME = Project(_onnxruntime_form, "onnxruntime")
OPENVINO = Project(_openvino_form, "openvino|ovc$", title_tag="[Bug]: ")
PYTORCH_COMPILER = Project(_pytorch_compiler_form, r"torch\.compile|aotinductor")
# torch-mlir is another project, despite its name.
PYTORCH = Project(_pytorch_form, r"torch(?![-_]mlir)|eager pytorch")
UNKNOWN = Project(_plain_form)


def of_name(name: str) -> Project:
    """The project of a program, a Python package, or a tool as its row's title gives it."""
    for project in (IREE, LLVM, ONNXRUNTIME, OPENVINO, PYTORCH_COMPILER, PYTORCH):
        if re.match(project.names, name.lower()):
            return project
    return UNKNOWN
