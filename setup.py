"""Finds the packages, and builds the CTC loss's CPU kernel. Everything else is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("crnn/ctc/cpu")


class BuildKernel(build_ext):
    """The kernel is a plain C library, loaded with ctypes: it needs neither torch nor Python's headers."""

    def build_extension(self, ext: Extension) -> None:
        # No -march=native, as the instruction set is chosen at run time; no fast math, which breaks inf.
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args = ["/O2", "/std:c++17", "/EHsc"]
        else:
            ext.extra_compile_args = ["-O3", "-g0", "-std=c++17", "-pthread", "-fvisibility=hidden"]
            ext.extra_link_args = ["-pthread"]
        super().build_extension(ext)

    def get_export_symbols(self, ext: Extension) -> list[str]:
        # The default asks the Windows linker for a PyInit function.
        return []


setup(
    # pyproject.toml can find packages, but cannot then add configs/ as one more.
    packages=[*find_namespace_packages(include=["crnn", "crnn.*"]), "crnn.configs"],
    ext_modules=[
        Extension(
            "crnn.ctc.cpu._kernel",
            sources=[(SOURCES / "kernel.cpp").as_posix()],
            depends=sorted(path.as_posix() for path in SOURCES.glob("*.h")),
            language="c++",
            py_limited_api=True,
            # Without a compiler the install still succeeds, and the loss takes its portable path.
            optional=True,
        )
    ],
    cmdclass={"build_ext": BuildKernel},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
