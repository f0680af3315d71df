"""The audio encoder of Whisper large-v3-turbo: download, int8 graph, and CPU and GPU inference."""
