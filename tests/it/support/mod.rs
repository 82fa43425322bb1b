pub mod bot;
pub mod distribution;
pub mod folder;
pub mod forge;
pub mod manifests;
pub mod registry;
pub mod world;
