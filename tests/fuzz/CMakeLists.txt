# Each target is linked with libFuzzer if the build has its instrumentation, and else with replay.c.
function(add_fuzz_target name)
  add_executable(fuzz_${name} ${name}.c)
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzz_${name} PRIVATE treadle)
  if(TREADLE_SANITIZE MATCHES fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    return()
  endif()
  target_sources(fuzz_${name} PRIVATE replay.c)
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS inputs/${name}/* ${ARGN})
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${inputs})
  set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 120
                       ENVIRONMENT TREADLE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/${name}_cache)
endfunction()

add_fuzz_target(kernel_text ${PROJECT_SOURCE_DIR}/tests/golden/*.py)
add_fuzz_target(cache_entry)
add_fuzz_target(schedule_text)
