# Writes OUTPUT, a C++ source that holds FOLDER/index.html with its style sheet and scripts inside
# it, cut in two where the data go.
cmake_minimum_required(VERSION 3.25)

file(READ ${FOLDER}/index.html html)

string(REGEX MATCHALL "<link rel=\"stylesheet\" href=\"[^\"]+\">|<script src=\"[^\"]+\"></script>"
       references "${html}")
foreach(reference IN LISTS references)
  string(REGEX MATCH "[a-z_]+\\.(css|js)" name "${reference}")
  file(READ ${FOLDER}/${name} text)
  if(name MATCHES "css$")
    string(REPLACE "${reference}" "<style>\n${text}</style>" html "${html}")
  else()
    string(REPLACE "${reference}" "<script>\n${text}</script>" html "${html}")
  endif()
endforeach()

string(REPLACE "@DATA@" ")page\";\nconst std::string_view kAfterData = R\"page(" html "${html}")
file(WRITE ${OUTPUT} "#include \"tenon/report/page.h\"
namespace tenon::report {
const std::string_view kBeforeData = R\"page(${html})page\";
}
")
