# Three ways to use PACE, each with -DCMAKE_BUILD_TYPE=Release:
#   cmake -B build -DCMAKE_C_COMPILER=pace-cc
#   cmake -B build -DCMAKE_C_COMPILER_LAUNCHER=pace-cc
#   cmake -B build -DUSE_PACE_PACKAGE=ON
cmake_minimum_required(VERSION 3.20)
project(demo C)

add_library(kernels src/kernels.c)
add_executable(demo src/main.c)
target_link_libraries(demo PRIVATE kernels)

option(USE_PACE_PACKAGE "Optimize the kernels, and nothing else, with PACE" OFF)
if(USE_PACE_PACKAGE)
  find_package(PACE 0.1 REQUIRED)
  pace_optimize(kernels REPORT)
endif()
