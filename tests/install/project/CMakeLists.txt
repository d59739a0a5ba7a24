cmake_minimum_required(VERSION 3.21)
project(Steps C CXX)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 17)

add_library(collatz SHARED collatz.c)
add_executable(steps main.cpp)
target_link_libraries(steps PRIVATE collatz)

find_package(GreenCC REQUIRED)
greencc_add_workload(steps)
enable_testing()
add_test(NAME steps COMMAND steps)
greencc_profile_tests()
