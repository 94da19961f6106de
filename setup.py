"""Build the Cython kernels, and the SIMD tiles once per instruction set."""

import os
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-wrapv"]
# Each flag here needs its check in csrc/dispatch.cpp. On other targets the wide stubs are empty.
X86_FLAGS = {
    "baseline": [],
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq", "-mavx512vl"],
}
OPENMP_PROGRAM = "#include <omp.h>\nint main() { return omp_get_max_threads() < 1; }\n"
X86_PROGRAM = "#ifndef __x86_64__\n#error not x86-64\n#endif\nint main() {}\n"


class BuildKernels(build_ext):
    """Adds what ``Extension`` cannot express: probed flags, and flags for single files."""

    def build_extensions(self) -> None:
        compile_flags, link_flags = self.openmp_flags()
        for extension in self.extensions:
            extension.extra_compile_args = FLAGS + compile_flags
            extension.extra_link_args = link_flags
            if extension.name.endswith(".simd"):
                extension.extra_objects = self.compile_tiles()
        self.parallel = self.parallel or min(os.cpu_count() or 1, 8)
        super().build_extensions()

    def compile_tiles(self) -> list[str]:
        # Asking the compiler gives the target, which in a cross build is not the host.
        is_x86 = self.builds(X86_PROGRAM, [], [])
        objects = []
        for level, flags in X86_FLAGS.items():
            objects += self.compiler.compile(
                [f"csrc/isa_{level}.cpp"],
                output_dir=self.build_temp,
                extra_postargs=[*FLAGS, "-ffp-contract=fast", *(flags if is_x86 else [])],
            )
        return objects

    def openmp_flags(self) -> tuple[list[str], list[str]]:
        for flags in (["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"]):
            if self.builds(OPENMP_PROGRAM, *flags):
                return flags
        advice = "The compiler has no OpenMP. Install its runtime (on macOS, libomp) and rebuild."
        if os.environ.get("MTML_REQUIRE_OPENMP"):
            raise CompileError(advice)
        print(f"WARNING: mtml will run on one thread. {advice}", file=sys.stderr)
        return [], []

    def builds(self, program: str, compile_flags: list[str], link_flags: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text(program)
            try:
                objects = self.compiler.compile(
                    [str(source)], output_dir=folder, extra_postargs=compile_flags
                )
                # As a kernel is linked: the command for a program leaves out LDFLAGS.
                self.compiler.link_shared_object(
                    objects, "probe.so", folder, extra_postargs=link_flags, target_lang="c++"
                )
            except (CompileError, LinkError):
                return False
        return True


def kernel(source: Path) -> Extension:
    has_tiles = source.stem == "simd"
    return Extension(
        f"mtml._kernels.{source.stem}",
        [source.as_posix(), *(["csrc/dispatch.cpp"] if has_tiles else [])],
        include_dirs=["csrc"],
        depends=sorted(map(str, Path("csrc").iterdir())) if has_tiles else ["csrc/tiles.h"],
        language="c++",
    )


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=cythonize(
        [kernel(source) for source in sorted(Path("mtml/_kernels").glob("*.pyx"))],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
)
