"""Score trackers on PETS09 (Ferryman and Shahrokni, 2009)."""

from accuracy import main

if __name__ == "__main__":
    main(["pets", "pets-acf"], __doc__)
