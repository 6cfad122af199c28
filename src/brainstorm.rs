//! brainstorm
