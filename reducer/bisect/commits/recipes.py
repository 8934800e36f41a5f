"""The builds that `--build NAME` stands for. A new one is a row here, and one in docs/bisect.md.

Each runs from the tree's root, reuses what the last build left, and puts the tool where the search looks for it.
"""

RECIPES = {
    "llvm": (
        "cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_PROJECTS=mlir"
        " -DLLVM_TARGETS_TO_BUILD=Native -DLLVM_ENABLE_ASSERTIONS=ON"
        # The commit's hash in a header would relink every tool at every step.
        " -DLLVM_APPEND_VC_REV=OFF"
        " && cmake --build build --target mlir-opt mlir-translate"
    ),
    "onnxruntime": (
        # CMake 4 refuses the dependencies of commits before March 2025.
        "python3 -m venv .venv && . .venv/bin/activate && pip install 'cmake<4' ninja numpy packaging setuptools wheel"
        " && rm -f build/Release/dist/*.whl"
        " && python tools/ci_build/build.py --build_dir build --config Release --cmake_generator Ninja"
        " --update --build --build_wheel --parallel --skip_tests --skip_submodule_sync --compile_no_warning_as_error"
        " --cmake_extra_defines onnxruntime_BUILD_UNIT_TESTS=OFF"
        # Many commits share one version number, which pip would take for installed.
        " && pip uninstall --yes onnxruntime && pip install build/Release/dist/*.whl"
    ),
}


def shell_line(build: str) -> str:
    return RECIPES.get(build, build)
