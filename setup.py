"""Serves pip. colcon builds with CMakeLists.txt, which the messages need."""

from setuptools import setup

setup()
