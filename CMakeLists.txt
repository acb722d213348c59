cmake_minimum_required(VERSION 3.16)
project(capture_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES std_msgs)

# The generator exports NumPy's include folder, which CMake refuses if that is in a virtual
# environment within the checkout.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
if(TARGET ${bindings})
  get_target_property(includes ${bindings} INTERFACE_INCLUDE_DIRECTORIES)
  if(includes)
    set_property(TARGET ${bindings}
      PROPERTY INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${includes}>")
  endif()
endif()

# ament_python_install_package clashes with the message generator, which installs into the same
# Python package. So the modules are copied in beside the generated ones.
set(module "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
install(DIRECTORY capture_ros/ DESTINATION "${module}"
  PATTERN "__pycache__" EXCLUDE PATTERN "config" EXCLUDE)
install(DIRECTORY config DESTINATION "${module}")
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

# `ros2` starts our programs, and it runs under the system's Python whatever environment is active.
# So they name the Python that builds them, if that has the libraries and fits on a `#!` line.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import numba, pydantic, shapely"
  RESULT_VARIABLE lacks_libraries OUTPUT_QUIET ERROR_QUIET)
set(interpreter "${Python3_EXECUTABLE}")
string(LENGTH "${interpreter}" length)
if(lacks_libraries OR interpreter MATCHES " " OR length GREATER 250)
  set(interpreter "/usr/bin/env python3")
endif()

foreach(node plant predictor region_server planner roa_verifier trajectory_checker navigator
    shield rover follower viewer)
  configure_file(resource/node.in "programs/${node}" @ONLY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/${node}" DESTINATION lib/${PROJECT_NAME})
endforeach()
configure_file(resource/capture.in programs/capture @ONLY)
install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/capture" DESTINATION bin)
install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/capture" DESTINATION lib/${PROJECT_NAME})

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(tests test TIMEOUT 3600 WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    ENV PYTEST_PLUGINS=colcon_plugin APPEND_ENV "PYTHONPATH=${PROJECT_SOURCE_DIR}/test")
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
