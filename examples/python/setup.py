from setuptools import Extension, setup

setup(ext_modules=[Extension("matrices", ["matrices.c"])])
