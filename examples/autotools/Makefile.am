lib_LTLIBRARIES = libkernels.la
libkernels_la_SOURCES = src/kernels.c src/kernels.h

bin_PROGRAMS = demo
demo_SOURCES = src/main.c
demo_LDADD = libkernels.la
