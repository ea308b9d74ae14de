function(add_c_test name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE treadle Threads::Threads m)
  add_test(NAME ${name} COMMAND ${name} ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120
                       ENVIRONMENT TREADLE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

add_c_test(api api.c)
add_c_test(derived derived.c)
add_c_test(llvm llvm.c)
add_c_test(proof proof.c)
add_c_test(threads threads.c)
add_c_test(example ${PROJECT_SOURCE_DIR}/examples/from_c.c)
set_tests_properties(example PROPERTIES
  PASS_REGULAR_EXPRESSION "out.7. = 14, total = 999000.*index 999 is out of range")

# The manual's example, as it stands there.
set(page ${PROJECT_SOURCE_DIR}/docs/c-api.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} manual)
string(REGEX MATCH "```c\n([^`]*)```" block "${manual}")
file(CONFIGURE OUTPUT manual.c CONTENT "@CMAKE_MATCH_1@" @ONLY)
add_c_test(manual ${CMAKE_CURRENT_BINARY_DIR}/manual.c)
set_tests_properties(manual PROPERTIES PASS_REGULAR_EXPRESSION "^32\n$")

# Every kernel file that states its types goes through all the passes, under the sanitizers.
file(GLOB_RECURSE golden CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/golden/*.py)
add_c_test(files files.c ${PROJECT_SOURCE_DIR}/bench/single/kernels.py
           ${PROJECT_SOURCE_DIR}/src/prelude/maths.py ${golden})

# The library's own calls of these go through the test, so it is linked from its objects.
set(wrapped malloc calloc strdup aligned_alloc open_memstream pthread_create
            mkostemp write rename)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
add_executable(faults faults.c $<TARGET_OBJECTS:treadle>)
target_include_directories(faults PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(faults PRIVATE $<TARGET_PROPERTY:treadle,LINK_LIBRARIES>)
target_link_options(faults PRIVATE ${wrapped})
add_test(NAME faults COMMAND faults ${CMAKE_CURRENT_BINARY_DIR}/faults_output)
set_tests_properties(faults PROPERTIES TIMEOUT 300
                     ENVIRONMENT TREADLE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/faults_cache)
