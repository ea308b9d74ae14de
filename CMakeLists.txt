cmake_minimum_required(VERSION 3.20)
file(STRINGS include/treadle.h version_line REGEX "define TR_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(treadle VERSION ${version} LANGUAGES C)

option(TREADLE_LLVM "Make machine code with LLVM; without it, kernels are interpreted" ON)
option(TREADLE_STATIC_LLVM "Put LLVM inside the library, with its symbols hidden" ON)
option(TREADLE_PYTHON "Build the Python extension, and not the C library and command" OFF)
option(TREADLE_TESTS "Build the C tests and the C example" OFF)
set(TREADLE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
# The interpreter and the folder must round after each operation.
add_compile_options(-Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers
                    -ffp-contract=off -fno-semantic-interposition -fno-plt)
if(TREADLE_SANITIZE)
  add_compile_options(-fsanitize=${TREADLE_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${TREADLE_SANITIZE})
  add_compile_definitions(TR_SANITIZED)
endif()
# A call crosses many small files, and inlining across them makes it a third cheaper.
include(CheckIPOSupported)
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT TREADLE_SANITIZE)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()
include(GNUInstallDirs)
find_package(Threads REQUIRED)

# The prelude is kernel text, compiled in as a list of bytes.
file(GLOB preludes CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/prelude/*.py)
foreach(path IN LISTS preludes)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/${path})
  file(READ src/${path} prelude HEX)
  string(REGEX REPLACE "(..)" "0x\\1," prelude "${prelude}")
  file(CONFIGURE OUTPUT generated/${path}.inc CONTENT "${prelude}0\n")
endforeach()

include(cmake/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(cli/main|cpu/jit|cpu/jit_masks|cpu/no_jit|runtime/openmp_pool)\\.c$")
add_library(treadle SHARED ${sources})
target_include_directories(treadle
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(treadle PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
# Worker threads run this library's code until the process ends, so it is never unloaded.
target_link_options(treadle PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
  LINKER:-Bsymbolic LINKER:--gc-sections LINKER:-z,nodelete)
if(TREADLE_LLVM)
  include(cmake/llvm.cmake)
else()
  target_sources(treadle PRIVATE src/cpu/no_jit.c)
endif()

if(TREADLE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  file(GLOB extension_sources CONFIGURE_DEPENDS python/ext/*.c)
  Python_add_library(_core MODULE WITH_SOABI ${extension_sources})
  target_include_directories(_core PRIVATE src)
  target_link_libraries(_core PRIVATE treadle Python::NumPy)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN" C_VISIBILITY_PRESET hidden)
  # A name of its own, so that a process can also load the C library.
  set_target_properties(treadle PROPERTIES OUTPUT_NAME treadle_python)
  file(GLOB raster_sources CONFIGURE_DEPENDS python/raster/*.c)
  Python_add_library(_raster MODULE WITH_SOABI ${raster_sources})
  target_link_libraries(_raster PRIVATE m Python::NumPy)
  target_compile_options(_raster PRIVATE -O3 -fno-math-errno) # Its loops must be vectorised.
  set_target_properties(_raster PROPERTIES C_VISIBILITY_PRESET hidden)
  install(TARGETS _core _raster treadle DESTINATION treadle)
else()
  add_executable(command src/cli/main.c)
  target_include_directories(command PRIVATE src)
  target_link_libraries(command PRIVATE treadle)
  set_target_properties(command PROPERTIES OUTPUT_NAME treadle
                        INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
  set_target_properties(treadle PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(TARGETS command)
  install(TARGETS treadle EXPORT treadle)
  install(FILES include/treadle.h TYPE INCLUDE)
  install(EXPORT treadle NAMESPACE treadle:: FILE treadleConfig.cmake
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/treadle)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(treadleConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/treadleConfigVersion.cmake
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/treadle)
  file(RELATIVE_PATH up_to_prefix "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
  configure_file(cmake/treadle.pc.in treadle.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/treadle.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(TREADLE_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  add_subdirectory(tests/fuzz)
endif()
