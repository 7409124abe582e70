# A module with features of its own, for features_test.py.
cmake_minimum_required(VERSION 3.21)
project(with_features LANGUAGES C CXX)

find_package(kiln REQUIRED)
kiln_add_kernels(tally templates)
