# The table of the console's files, for admin/admin.c. rondo_library has made each FILE.inc.
file(GLOB console_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/admin/console
     ${PROJECT_SOURCE_DIR}/admin/console/*)
list(TRANSFORM console_files
     REPLACE "(.+)" "{\"/\\1\", (const char[]){\n#include \"admin/console/\\1.inc\"\n}},\n")
string(JOIN "" console_files ${console_files})
file(CONFIGURE OUTPUT generated/admin/console.inc CONTENT "${console_files}")
