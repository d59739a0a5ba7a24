# Builds a project with greencc, ends its build with a table, and lets it find_package(GreenCC):
#
#   cmake --toolchain "$(greencc cmake)/toolchain.cmake" -B build

include("${CMAKE_CURRENT_LIST_DIR}/GreenCCProgram.cmake")
if(NOT GreenCC_EXECUTABLE)
  message(FATAL_ERROR "${GreenCC_NOT_FOUND_MESSAGE}")
endif()

get_filename_component(_greencc_folder "${GreenCC_EXECUTABLE}" DIRECTORY)
set(CMAKE_C_COMPILER "${GreenCC_EXECUTABLE}")
set(CMAKE_CXX_COMPILER "${_greencc_folder}/green++")
unset(_greencc_folder)

# CMake finds LLVM's tools by the version in the compiler's name, and an older llvm-ar cannot index
# the objects of an LTO build.
execute_process(COMMAND "${GreenCC_EXECUTABLE}" -print-prog-name=llvm-ar
                OUTPUT_VARIABLE _greencc_ar OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(IS_ABSOLUTE "${_greencc_ar}")
  string(REGEX REPLACE "llvm-ar$" "llvm-ranlib" _greencc_ranlib "${_greencc_ar}")
  set(CMAKE_AR "${_greencc_ar}" CACHE FILEPATH "The archiver")
  set(CMAKE_RANLIB "${_greencc_ranlib}" CACHE FILEPATH "The indexer of archives")
endif()
unset(_greencc_ar)
unset(_greencc_ranlib)

set(GreenCC_DIR "${CMAKE_CURRENT_LIST_DIR}" CACHE PATH "The folder of GreenCCConfig.cmake")
# try_compile reads this file again, with a cache of its own.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GreenCC_EXECUTABLE)

get_property(_greencc_is_probe GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT _greencc_is_probe AND NOT CMAKE_SCRIPT_MODE_FILE)
  include("${CMAKE_CURRENT_LIST_DIR}/GreenCCConfig.cmake")
endif()
unset(_greencc_is_probe)
