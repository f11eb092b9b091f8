"""The scripts that fit the parameters which the package ships."""
