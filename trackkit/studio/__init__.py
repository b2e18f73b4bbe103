"""`trackkit studio`: a local web page over the library, to draw zones, calibrate and correct."""
