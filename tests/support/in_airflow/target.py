"""The module that knows the installed Airflow. Both offer the same names."""

import importlib

import airflow

target = importlib.import_module(f".airflow{airflow.__version__.partition('.')[0]}", __package__)
