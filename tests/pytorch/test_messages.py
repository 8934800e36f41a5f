import subprocess

from oracles.standalone import torch_jobs


def test_a_failure_of_the_cpp_compiler_is_known_by_its_message_and_not_by_its_command():
    error = RuntimeError("C++ compile error\n\nOutput:\nmain.cpp:3:9: error: 'tmp4' was not declared in this scope")
    error.__cause__ = subprocess.CalledProcessError(1, ["g++", "main.cpp"])
    first_line = torch_jobs._as_diagnostic(error).splitlines()[0]
    assert first_line == "error: RuntimeError: 'tmpN' was not declared in this scope"
