"""Where frames come from: files, image folders, V4L2 devices and network cameras."""
