# find_package(PACE) sets PACE_EXECUTABLE and defines
#
#   pace_optimize(TARGET [PLAN FILE] [MACHINE FILE] [REPORT] [STRICT] [PARALLEL])
#
# which compiles the C sources of one target through pace-cc. The project keeps its compiler.

find_program(PACE_EXECUTABLE pace-cc HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" NO_CMAKE_FIND_ROOT_PATH)
mark_as_advanced(PACE_EXECUTABLE)
if(NOT PACE_EXECUTABLE)
  set(PACE_FOUND FALSE)
  set(PACE_NOT_FOUND_MESSAGE "pace-cc is neither beside this package nor on PATH; set PACE_EXECUTABLE.")
  return()
endif()

function(pace_optimize target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "REPORT;STRICT;PARALLEL" "PLAN;MACHINE" "")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "pace_optimize: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "pace_optimize: ${arg_KEYWORDS_MISSING_VALUES} needs a file name")
  endif()
  if(NOT TARGET "${target}")
    message(FATAL_ERROR "pace_optimize: there is no target named '${target}'")
  endif()
  if(NOT CMAKE_GENERATOR MATCHES "Makefiles|Ninja")
    message(WARNING "pace_optimize: the ${CMAKE_GENERATOR} generator has no launchers, so '${target}' is left alone")
    return()
  endif()

  # A launcher that is already there, such as ccache, stays behind pace-cc.
  get_property(launcher TARGET "${target}" PROPERTY C_COMPILER_LAUNCHER)
  list(REMOVE_ITEM launcher "${PACE_EXECUTABLE}")
  set_property(TARGET "${target}" PROPERTY C_COMPILER_LAUNCHER "${PACE_EXECUTABLE}" ${launcher})

  foreach(keyword REPORT STRICT PARALLEL PLAN MACHINE)
    if(NOT arg_${keyword})
      continue()
    endif()
    string(TOLOWER "--pace-${keyword}" option)
    if(keyword MATCHES "^(PLAN|MACHINE)$")
      get_filename_component(path "${arg_${keyword}}" ABSOLUTE)
      string(REPLACE ">" "$<ANGLE-R>" path "${path}")
      string(APPEND option "=${path}")
    endif()
    target_compile_options("${target}" PRIVATE "$<$<COMPILE_LANGUAGE:C>:${option}>")
  endforeach()

  if(arg_PARALLEL)
    # The libraries alone: OpenMP's compiler flag would wake the pragmas in the sources.
    find_package(OpenMP REQUIRED COMPONENTS C)
    set_property(TARGET "${target}" APPEND PROPERTY LINK_LIBRARIES ${OpenMP_C_LIBRARIES})
    set_property(TARGET "${target}" APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${OpenMP_C_LIBRARIES})
  endif()
endfunction()
