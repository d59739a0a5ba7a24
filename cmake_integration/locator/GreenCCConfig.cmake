# Installed as share/cmake/GreenCC, where CMake looks beside each `bin` folder on PATH. It loads the
# package of the greencc that compiles the project, so under another compiler nothing is found.

set(_greencc_package "")
foreach(_greencc_compiler IN ITEMS "${CMAKE_C_COMPILER}" "${CMAKE_CXX_COMPILER}")
  if(NOT _greencc_package AND _greencc_compiler MATCHES "(^|/)(greencc|green\\+\\+)$")
    execute_process(COMMAND "${_greencc_compiler}" cmake
                    OUTPUT_VARIABLE _greencc_package OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
endforeach()

if(_greencc_package)
  include("${_greencc_package}/GreenCCConfig.cmake")
else()
  set(GreenCC_NOT_FOUND_MESSAGE
      "greencc is not the compiler; set CC=greencc CXX=green++ in a new build folder")
  set(GreenCC_FOUND FALSE)
endif()
unset(_greencc_package)
