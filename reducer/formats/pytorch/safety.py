"""Reads a `.pt2` that may be damaged or come from a stranger, and makes the *clean copy* that tools are given.

Loading a `.pt2` can run code in it. The clean copy is written anew from the file's ops, numbers and sizes, with none of
its names, strings or pickles. Its ops may only compute on tensors, so none of them can read a file, for example.
"""

import contextlib
import json
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.spec import Bug, Tool
from oracles.standalone import zips
from oracles.tools.base import Setup
from oracles.tools.eager import Eager
from oracles.tools.torch_runner import TorchRunner
from reducer.errors import Untrusted
from reducer.formats.pytorch import HOW_TO_EXPORT
from strategies.base import ReadError
from strategies.pytorch import reader
from strategies.pytorch.archive import Archive
from strategies.pytorch.clean import NeedsTrust, archives, programs

# What the reader raises where a zip is sound, but its JSON or its pickles are not what torch writes.
_MALFORMED = (pickle.UnpicklingError, LookupError, TypeError, AttributeError, StopIteration)
_CHECK_SECONDS = 300.0


@contextlib.contextmanager
def opened(file: Path, work: Path) -> Iterator[Archive]:
    """Opens the archive. Whatever the `with` block finds wrong with the file becomes an `InputError`."""
    try:
        zips.require_safe_to_unpack(file)
        with contextlib.closing(Archive(file, work)) as archive:
            if archive.graph["schema_version"]["major"] != reader.SCHEMA:
                release = str(archive.graph.get("torch_version"))[:40]
                raise InputError(
                    f"{file} is from torch {release!r}, whose format we can't read. Export it anew:{HOW_TO_EXPORT}"
                )
            yield archive
    except InputError:
        raise
    except NeedsTrust as doubt:
        raise Untrusted(file, str(doubt), "--trust") from None
    except ReadError as error:
        raise InputError(f"Can't read {file}: {error}.") from None
    except OSError as error:
        raise InputError(f"Can't read or copy {file}: {error.strerror}.") from None
    except (*zips.DAMAGE, *_MALFORMED) as error:
        raise InputError(
            f"{file} is damaged ({error!r:.200}). Copy it again, or export it anew:{HOW_TO_EXPORT}"
        ) from None


def clean_copy(archive: Archive, oracle: Oracle, work: Path) -> Path:
    """Writes the clean copy under the file's own name, in a new folder in `work`.

    Call this within `opened`, which turns its exceptions into messages.
    """
    clean = programs.rewritten(archive.graph)
    folder = Path(tempfile.mkdtemp(dir=work))
    copy = folder / archive.file.name
    archives.write(clean, archive, copy, folder)
    _require_tensor_ops(clean.calls, oracle, folder)
    return copy


def _require_tensor_ops(calls: Mapping[str, set[str]], oracle: Oracle, work: Path) -> None:
    """Raises `NeedsTrust` for the first op whose schema in torch lets it do more than compute on tensors.

    `calls` has, for each op, the names of the arguments that the program passes to it.
    """
    request = work / "calls.json"
    request.write_text(json.dumps({target: sorted(names) for target, names in calls.items()}))
    with _torch_worker(oracle) as runner:
        run = runner.pool.run(("op_schema_jobs.objections", request), Limits(_CHECK_SECONDS), cwd=work, tmp=work)
    if not run.ok:
        said = run.stderr.strip().rpartition("\n")[2][:300] or run.end.value
        raise NeedsTrust(f"torch could not say what its ops do ({said})")
    for target, reason in json.loads(run.stdout.splitlines()[-1]).items():
        raise NeedsTrust(f"its op {target[:80]} {reason}")


def _torch_worker(oracle: Oracle) -> contextlib.AbstractContextManager[TorchRunner]:
    """A worker that has torch. One of the oracle's is used if possible, since importing torch takes seconds."""
    for runner in (oracle.reference_runner, oracle.runner):
        if isinstance(runner, TorchRunner):
            return contextlib.nullcontext(runner)
    # Only this tool's worker is wanted, so it needs no bug and no options.
    return contextlib.closing(Eager(Setup(Bug(), Tool(), oracle.env, oracle.format)))
