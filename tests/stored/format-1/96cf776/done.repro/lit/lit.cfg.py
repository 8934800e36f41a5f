import os
import tempfile

import lit.formats

config.name = "repro"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = tempfile.mkdtemp()
config.environment.update({name: os.environ[name] for name in ("PYTHON", "PYTHONPATH", "HOME") if name in os.environ})
