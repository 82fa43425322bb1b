//! The routes and parameters of GitLab's API that the gitlab crate lacks.

use std::borrow::Cow;

use gitlab::api::{BodyError, Endpoint, FormParams, QueryParams};
use http::Method;

/// Reads a merge request's place on a merge train.
pub struct TrainCar {
    pub project: u64,
    pub number: u64,
}

impl Endpoint for TrainCar {
    fn method(&self) -> Method {
        Method::GET
    }

    fn endpoint(&self) -> Cow<'static, str> {
        format!("projects/{}/merge_trains/merge_requests/{}", self.project, self.number).into()
    }
}

/// Puts a merge request on a merge train, if its branch is at `commit`.
pub struct AddToTrain<'a> {
    pub project: u64,
    pub number: u64,
    pub commit: &'a str,
    pub squash: Option<bool>,
}

impl Endpoint for AddToTrain<'_> {
    fn method(&self) -> Method {
        Method::POST
    }

    fn endpoint(&self) -> Cow<'static, str> {
        format!("projects/{}/merge_trains/merge_requests/{}", self.project, self.number).into()
    }

    fn body(&self) -> Result<Option<(&'static str, Vec<u8>)>, BodyError> {
        let mut fields = FormParams::default();
        fields.push("sha", self.commit).push_opt("squash", self.squash);
        fields.into_body()
    }
}

/// Turns auto-merge off, which also takes a merge request off its train.
pub struct CancelAutoMerge {
    pub project: u64,
    pub number: u64,
}

impl Endpoint for CancelAutoMerge {
    fn method(&self) -> Method {
        Method::POST
    }

    fn endpoint(&self) -> Cow<'static, str> {
        format!(
            "projects/{}/merge_requests/{}/cancel_merge_when_pipeline_succeeds",
            self.project, self.number
        )
        .into()
    }
}

/// Lists the `issues` or `merge_requests` of a group and its subgroups, the last changed first.
pub struct LatestInGroup<'a> {
    pub group: &'a str,
    pub list: &'static str,
    pub after: Option<jiff::Timestamp>,
}

impl Endpoint for LatestInGroup<'_> {
    fn method(&self) -> Method {
        Method::GET
    }

    fn endpoint(&self) -> Cow<'static, str> {
        format!("groups/{}/{}", crate::forge::api::path_segment(self.group), self.list).into()
    }

    fn parameters(&self) -> QueryParams<'_> {
        let mut parameters = QueryParams::default();
        parameters.push("scope", "all").push("order_by", "updated_at").push("sort", "desc");
        parameters.push_opt("updated_after", self.after.map(|time| format!("{time:.0}")));
        parameters
    }
}

/// An endpoint that only reads, with one more parameter if that has a value.
pub struct WithParameter<'a, E> {
    pub endpoint: E,
    pub name: &'static str,
    pub value: Option<&'a str>,
}

impl<E: Endpoint> Endpoint for WithParameter<'_, E> {
    fn method(&self) -> Method {
        self.endpoint.method()
    }

    fn endpoint(&self) -> Cow<'static, str> {
        self.endpoint.endpoint()
    }

    fn parameters(&self) -> QueryParams<'_> {
        let mut parameters = self.endpoint.parameters();
        parameters.push_opt(self.name, self.value);
        parameters
    }
}
