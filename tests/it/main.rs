//! The tests that drive the built binary. They form one program, so that it is linked once.

mod adopt;
mod agents;
mod board;
mod brainstorm;
mod confinement;
mod github;
mod law;
mod manual;
mod prove;
mod review;
mod support;
mod views;
mod worker;
