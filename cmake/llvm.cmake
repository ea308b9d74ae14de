# Links the library with LLVM. -DLLVM_CONFIG=PATH picks a version; the default is the newest found.
if(NOT LLVM_CONFIG)
  execute_process(COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/find-llvm.sh
                  OUTPUT_VARIABLE LLVM_CONFIG OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT LLVM_CONFIG)
  message(FATAL_ERROR "treadle needs the headers and libraries of LLVM 14 or later. On Debian or "
                      "Ubuntu, run: sudo apt-get install llvm-dev libzstd-dev zlib1g-dev")
endif()

function(ask_llvm variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

ask_llvm(llvm_version --version)
ask_llvm(llvm_headers --includedir)
message(STATUS "Using LLVM ${llvm_version}")
target_sources(treadle PRIVATE src/cpu/jit.c src/cpu/jit_masks.c)
target_include_directories(treadle SYSTEM PRIVATE ${llvm_headers})

set(components orcjit passes irreader x86codegen aarch64codegen)
if(TREADLE_STATIC_LLVM)
  ask_llvm(llvm_libraries --link-static --libfiles ${components})
  ask_llvm(system_libraries --link-static --system-libs ${components})
  # llvm-config names libraries that none of these components calls, and that may be missing.
  list(FILTER system_libraries EXCLUDE REGEX "z3|xml2|curl|edit|httplib")
  target_link_options(treadle PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
  # An LLVM outside the system's folders, such as conda-forge's, keeps those libraries beside its own.
  ask_llvm(llvm_folder --libdir)
  set_property(TARGET treadle APPEND PROPERTY INSTALL_RPATH ${llvm_folder})
  # GNU ld 2.40 relaxes a `push` through the GOT, which LLVM 21 and 22 contain, into a `call`.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND llvm_version VERSION_GREATER_EQUAL 21)
    target_link_options(treadle PRIVATE LINKER:--no-relax)
  endif()
  target_link_libraries(treadle PRIVATE ${llvm_libraries} -L${llvm_folder} ${system_libraries} stdc++)
else()
  ask_llvm(llvm_libraries --link-shared --libfiles)
  target_link_libraries(treadle PRIVATE ${llvm_libraries})
endif()
