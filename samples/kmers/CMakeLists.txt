# The tutorial's project: docs/tutorial.md.

cmake_minimum_required(VERSION 3.21)
project(Kmers C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_executable(kmers main.c count.c bases.c)
