"""The releases that jaxcompat is tested on, and the tools that install them and record results."""
