"""HTK's macro language, in text and binary: models, transforms, base classes and trees."""
