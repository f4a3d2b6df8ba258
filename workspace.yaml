load_from:
  - python_module:
      module_name: tracelake.dagster_project.definitions
      location_name: tracelake
