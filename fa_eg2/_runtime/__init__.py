"""Threads, devices, Ray and array batching."""
