"""`rank`: a learned switching filter, for labels that are the grey level of a window's centre."""
