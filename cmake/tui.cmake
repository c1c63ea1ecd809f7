set_source_files_properties(${PROJECT_SOURCE_DIR}/tests/unit/tui_screens.c PROPERTIES
  COMPILE_DEFINITIONS SCREENS_FOLDER="${PROJECT_SOURCE_DIR}/tests/screens")
