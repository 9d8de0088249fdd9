# Run with -P: writes the file INPUT to OUTPUT as the bytes of a C initialiser, ending in a NUL.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
file(WRITE ${OUTPUT} "${bytes}0\n")
