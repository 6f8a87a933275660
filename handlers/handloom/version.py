"""The release that this is. The build reads it from here."""

VERSION = "0.2.0"
