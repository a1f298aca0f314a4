"""JSON Schemas for editors. Where only the compiler can tell whether something is right, they accept it."""
