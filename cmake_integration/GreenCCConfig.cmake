# find_package(GreenCC): the table that ends a build, workloads and profiled tests.
# See docs/guides/cmake.md.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(GreenCC_NOT_FOUND_MESSAGE "GreenCC needs CMake 3.21; with an older one, just set CC=greencc")
  set(GreenCC_FOUND FALSE)
  return()
endif()
cmake_policy(VERSION 3.21)

include("${CMAKE_CURRENT_LIST_DIR}/GreenCCProgram.cmake")
if(NOT GreenCC_EXECUTABLE)
  set(GreenCC_FOUND FALSE)
  return()
endif()

include_guard(GLOBAL)
option(GREENCC_RUN_WORKLOADS "Run greencc's workloads in the default build" ON)
option(GREENCC_BUILD_TABLE "End the default build with greencc's table of the project" ON)

# greencc_add_workload(<target> [NAME <name>] [ARGS <arg>... | COMMAND <program> <arg>...]
#                      [OPTIONS <option of greencc run>...] [DEPENDS <file or target>...]
#                      [WORKING_DIRECTORY <folder>] [EXCLUDE_FROM_ALL])
function(greencc_add_workload target)
  cmake_parse_arguments(PARSE_ARGV 1 arg
                        "EXCLUDE_FROM_ALL" "NAME;WORKING_DIRECTORY" "ARGS;COMMAND;OPTIONS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "greencc_add_workload: put ARGS before `${arg_UNPARSED_ARGUMENTS}`")
  elseif(NOT TARGET "${target}")
    message(FATAL_ERROR "greencc_add_workload: there is no target `${target}`; add it first")
  endif()
  get_target_property(type "${target}" TYPE)
  if(NOT DEFINED arg_COMMAND)
    if(NOT type STREQUAL "EXECUTABLE")
      message(FATAL_ERROR "greencc_add_workload: `${target}` is no executable; give a COMMAND")
    endif()
    set(arg_COMMAND "$<TARGET_FILE:${target}>")
  endif()
  if(NOT DEFINED arg_NAME)
    string(REPLACE "::" "-" arg_NAME "${target}")
  endif()
  if(TARGET "energy-${arg_NAME}")
    message(FATAL_ERROR "greencc_add_workload: `${arg_NAME}` is taken; give another NAME")
  endif()

  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  set(folder "${CMAKE_BINARY_DIR}/.greencc")
  set(profile "${folder}/${arg_NAME}$<$<BOOL:${multi_config}>:-$<CONFIG>>.greencc")
  # Not a POST_BUILD step, whose failure would make Make delete the program.
  add_custom_command(
    OUTPUT "${profile}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${GreenCC_EXECUTABLE}" run -o "${profile}" ${arg_OPTIONS} -- ${arg_COMMAND} ${arg_ARGS}
    DEPENDS "${target}" ${arg_DEPENDS}
    WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"
    COMMENT "Recording the energy of ${arg_NAME}"
    USES_TERMINAL VERBATIM)
  set(all "")
  if(GREENCC_RUN_WORKLOADS AND NOT arg_EXCLUDE_FROM_ALL)
    set(all ALL)
    set_property(GLOBAL APPEND PROPERTY GREENCC_DEFAULT_WORKLOADS "energy-${arg_NAME}")
  endif()
  add_custom_target("energy-${arg_NAME}" ${all} DEPENDS "${profile}")
  set_property(GLOBAL APPEND PROPERTY GREENCC_WORKLOADS "energy-${arg_NAME}")
endfunction()

# greencc_profile_tests([FOLDER <folder>] [OPTIONS <option of greencc run>...])
function(greencc_profile_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "FOLDER" "OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "greencc_profile_tests: put OPTIONS before `${arg_UNPARSED_ARGUMENTS}`")
  endif()
  if(NOT DEFINED arg_FOLDER)
    set(arg_FOLDER ".greencc/tests")
  endif()
  get_filename_component(folder "${arg_FOLDER}" ABSOLUTE BASE_DIR "${CMAKE_BINARY_DIR}")
  set(script "${CMAKE_BINARY_DIR}/CMakeFiles/GreenCCTests.cmake")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/GreenCCTests.cmake.in" "${script}" @ONLY)
  set_property(GLOBAL PROPERTY GREENCC_TEST_SCRIPT "${script}")
endfunction()

# Runs once the whole project has been read, so that the order of its commands does not matter.
function(_greencc_finish)
  if(CMAKE_C_COMPILER MATCHES "(^|/)greencc$" AND CMAKE_CXX_COMPILER
     AND NOT CMAKE_CXX_COMPILER MATCHES "(^|/)green\\+\\+$")
    message(STATUS "greencc: ${CMAKE_CXX_COMPILER} builds the C++, so it has no counts and no "
                   "link reports; set CXX=green++ in a new build folder")
  endif()

  set(energy energy)
  if(TARGET energy)
    set(energy greencc-energy)
  endif()
  add_custom_target(${energy}
    COMMAND "${GreenCC_EXECUTABLE}" estimate --by target "${CMAKE_BINARY_DIR}"
    USES_TERMINAL VERBATIM)
  get_property(workloads GLOBAL PROPERTY GREENCC_WORKLOADS)
  foreach(workload IN LISTS workloads)
    add_dependencies(${energy} "${workload}")
  endforeach()

  _greencc_binaries("${CMAKE_SOURCE_DIR}" binaries)
  if(binaries)
    add_dependencies(${energy} ${binaries})
    # `greencc estimate` searches the build folder, and reads here of binaries that lie outside it.
    list(TRANSFORM binaries REPLACE "(.+)" "$<TARGET_FILE:\\1>\n" OUTPUT_VARIABLE files)
    list(JOIN files "" files)
    file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/CMakeFiles/greencc-targets-$<CONFIG>.txt"
         CONTENT "${files}")
    if(GREENCC_BUILD_TABLE)
      _greencc_end_with_table("${binaries}")
    endif()
  endif()

  get_property(test_script GLOBAL PROPERTY GREENCC_TEST_SCRIPT)
  set(folders "${CMAKE_SOURCE_DIR}")
  while(folders AND test_script)
    list(POP_FRONT folders folder)
    get_property(below DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
    list(APPEND folders ${below})
    # First, because the other scripts may add tests, as gtest_discover_tests does.
    get_property(others DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES)
    set_property(DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES "${test_script}" ${others})
  endwhile()
endfunction()

# The programs and shared libraries of the default build, in a folder and those below it.
function(_greencc_binaries folder result)
  set(found "")
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type "${target}" TYPE)
    get_target_property(excluded "${target}" EXCLUDE_FROM_ALL)
    if(type MATCHES "EXECUTABLE|SHARED|MODULE" AND NOT excluded)
      list(APPEND found "${target}")
    endif()
  endforeach()
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(below IN LISTS folders)
    get_property(excluded DIRECTORY "${below}" PROPERTY EXCLUDE_FROM_ALL)
    if(NOT excluded)
      _greencc_binaries("${below}" more)
      list(APPEND found ${more})
    endif()
  endforeach()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# The stamp keeps a build that links nothing silent.
function(_greencc_end_with_table binaries)
  set(stamp "${CMAKE_BINARY_DIR}/CMakeFiles/greencc-table-$<CONFIG>.stamp")
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND /bin/sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/print-table.sh"
            "${GreenCC_EXECUTABLE}" "${CMAKE_BINARY_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${binaries}
    COMMENT "Summing up the project's energy"
    USES_TERMINAL VERBATIM)
  add_custom_target(greencc-table ALL DEPENDS "${stamp}")
  get_property(workloads GLOBAL PROPERTY GREENCC_DEFAULT_WORKLOADS)
  add_dependencies(greencc-table ${binaries} ${workloads})
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _greencc_finish)
