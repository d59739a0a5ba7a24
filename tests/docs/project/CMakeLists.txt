cmake_minimum_required(VERSION 3.21)
project(App C)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_executable(app app.c)
configure_file(input.txt input.txt COPYONLY)
enable_testing()
add_test(NAME Parser.LargeFile COMMAND app input.txt)

# The lines that docs/guides/cmake.md gives.
include(greencc.cmake)
