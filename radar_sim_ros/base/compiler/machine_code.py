"""Turn IR into machine code, and keep that on disk, since it takes a tenth of a second or more."""

from contextlib import suppress
from hashlib import sha256
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from radar_sim_ros.base.atomic_files import atomic_file
from radar_sim_ros.base.machine import cache_folder
from radar_sim_ros.errors import UserError

DIGEST_BYTES = 32
TUNING = {"slp_vectorization": True}
"""Short loops, such as one over the receivers, are unrolled, and then need this to fill vectors."""


def machine_code(text: str, triple: str, processor: str, features: str = "") -> bytes:
    """Return an object file for a CPU, or PTX for CUDA. A cache that fails costs only time."""
    key = sha256(repr([text, triple, processor, features, TUNING, llvmlite.__version__]).encode())
    with suppress(OSError, RuntimeError):  # The latter is for a user with no home folder.
        kept = (cache_folder("kernels") / key.hexdigest()).read_bytes()
        if sha256(kept[DIGEST_BYTES:]).digest() == kept[:DIGEST_BYTES]:
            return kept[DIGEST_BYTES:]
    code = _compiled(text, target_machine(triple, processor, features))
    with suppress(OSError, RuntimeError, UserError):  # Another process may be writing it.
        (folder := cache_folder("kernels")).mkdir(parents=True, exist_ok=True)
        with atomic_file(folder / key.hexdigest()) as file:
            file.write(sha256(code).digest() + code)
    return code


def target_machine(triple: str, processor: str, features: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    model = "default" if triple.startswith("nvptx") else "jitdefault"
    return llvm.Target.from_triple(triple).create_target_machine(
        processor, features, codemodel=model, jit=model != "default"
    )


def _compiled(text: str, machine: Any) -> bytes:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    for name, value in TUNING.items():
        setattr(tuning, name, value)
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if machine.triple.startswith("nvptx"):
        return str(machine.emit_assembly(module)).encode()
    return bytes(machine.emit_object(module))
