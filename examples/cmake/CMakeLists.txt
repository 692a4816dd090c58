cmake_minimum_required(VERSION 3.16)
project(app CXX)

include(AutoFDO.cmake)
add_executable(app app.cpp)
autofdo_targets(app 3000000)
