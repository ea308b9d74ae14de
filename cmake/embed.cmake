# What an export writes out: the runtime's sources, compiled in as a table of paths and bytes.
file(GLOB embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     include/treadle.h src/runtime/*.[ch] src/base/types.[ch] src/base/diagnostic.[ch]
     src/base/limits.h src/export/*.js src/export/*.ts)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded})
set(table "")
foreach(path IN LISTS embedded)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(REGEX REPLACE "^(src|include)/" "" name ${path})
  string(APPEND table "{\"${name}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/export/sources.inc CONTENT "@table@" @ONLY)
