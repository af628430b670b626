"""From pixels to objects, and back onto a picture. It knows no scheduler, camera or YAML."""
