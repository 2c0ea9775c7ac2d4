# Writes OUTPUT with the string literals of the sources in INPUTS (separated by "|"). They are the words of our own
# reports, so the audit does not take them for a leak when a model happens to use one as a name.
string(REPLACE "|" ";" inputs "${INPUTS}")
file(WRITE "${OUTPUT}" "")
foreach(input IN LISTS inputs)
  file(READ "${input}" source)
  string(REGEX MATCHALL "\"[^\"\n]*\"" literals "${source}")
  file(APPEND "${OUTPUT}" "${literals}\n")
endforeach()
