#   CC=greencc cmake -B build && cmake --build build    reports, a recorded workload and a table
#   ctest --test-dir build                              a profile for each test

cmake_minimum_required(VERSION 3.21)
project(Primes C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(primes SHARED primes.c)
add_executable(count_primes main.c)
target_link_libraries(count_primes PRIVATE primes)

enable_testing()
foreach(method sieve divide)
  add_test(NAME ${method} COMMAND count_primes ${method} 100000)
  set_tests_properties(${method} PROPERTIES PASS_REGULAR_EXPRESSION "^9592 primes\n$")
endforeach()
add_test(NAME usage COMMAND count_primes)
set_tests_properties(usage PROPERTIES WILL_FAIL TRUE)

# With another compiler this is not found, and the project builds as usual.
find_package(GreenCC QUIET)
if(GreenCC_FOUND)
  greencc_add_workload(count_primes ARGS divide 1000000)
  greencc_profile_tests()
endif()
