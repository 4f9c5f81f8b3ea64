# Runs at install time: copies the libraries that `programs` and `library` need, and a system may lack, into `folder`.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} LIBRARIES "${library}" RESOLVED_DEPENDENCIES_VAR needed
     CONFLICTING_DEPENDENCIES_PREFIX twice PRE_INCLUDE_REGEXES "^lib(pcre2-8|jpeg|png16|z)[.]so" PRE_EXCLUDE_REGEXES .)
cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
foreach(name IN LISTS twice_FILENAMES)
  list(GET twice_${name} 0 first)
  list(APPEND needed "${first}")
endforeach()
foreach(path IN LISTS needed)
  cmake_path(GET path FILENAME name)
  file(REAL_PATH "${path}" file)
  file(INSTALL "${file}" DESTINATION "${folder}" RENAME "${name}")
endforeach()
