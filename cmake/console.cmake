# Tables of embedded files for admin/: the console's, and the schemas, whose comments describe the
# API. Each row is a name and a text. rondo_library has made each FILE.inc.
function(rondo_file_table table folder pattern)
  file(GLOB rows CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/${folder}
       ${PROJECT_SOURCE_DIR}/${folder}/${pattern})
  list(TRANSFORM rows
       REPLACE "(.+)" "{\"/\\1\", (const char[]){\n#include \"${folder}/\\1.inc\"\n}},\n")
  string(JOIN "" rows ${rows})
  file(CONFIGURE OUTPUT generated/admin/${table}.inc CONTENT "${rows}")
endfunction()

rondo_file_table(console admin/console *)
rondo_file_table(schemas proto *.proto)
