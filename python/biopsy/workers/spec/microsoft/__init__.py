"""The operators of `com.microsoft`. Importing a module enters its operators in the table."""
