//! What must be true after a pass, stated without the code under test.

use std::collections::BTreeSet;

use imagebump::testing::PullState;

use super::bot::Trace;
use super::fleet;
use super::fleet::{AUTOMATION, IMAGES, POLICIES, SETTINGS, SLOTS, slots};
use super::world::{
    BREAKABLE, OWN_TEXT, OWN_TITLE, Request, Ruling, World, is_ticked, position, shown,
};

pub type Verdict = Result<(), &'static str>;

pub fn require(holds: bool, breach: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(breach) }
}

/// After any pass, however it ended.
pub fn invariants(before: &World, trace: &Trace) -> Verdict {
    trace.breaches.first().map_or(Ok(()), |&breach| Err(breach))?;
    for Request { pull, has_label, retitled, has_text, unlabelled, .. } in &trace.world.requests {
        require(!retitled || pull.title == OWN_TITLE, "lost a person's title")?;
        require(!has_text || pull.body.starts_with(OWN_TEXT), "lost a person's text")?;
        require(!(*unlabelled && *has_label), "put back a label that a person removed")?;
    }
    // One image's failure does not keep another image's own request open.
    let is_readable = !BREAKABLE[..2].iter().any(|file| fleet::is_broken(before.base(), file));
    let is_sure = before.is_healthy() || before.is_suspended() || (before.was_split && is_readable);
    require(is_sure || !trace.removed, "closed or deleted during a failure")
}

/// At the moment at which the bot merges it.
pub fn qualifies(world: &World, Request { pull, .. }: &Request) -> Verdict {
    let (base, tip) = (world.base(), world.branches[&pull.head]);
    require(base[SETTINGS].contains("[minor]"), "merged without `autoMerge`")?;
    require(pull.head.contains(world.automation()), "merged for an automation that is gone")?;
    require(!world.is_suspended(), "merged while suspended")?;
    require(!fleet::is_broken(base, AUTOMATION), "merged for an automation that is broken")?;
    require(!world.is_edited(&pull.head), "merged a person's work")?;
    require(!pull.is_draft && !is_ticked(pull), "merged what a person had stopped")?;
    let checked = world.checks.get(&tip).and_then(Option::as_ref);
    let checked = checked.ok_or("merged without checks that passed")?;
    let merged = world.history.merge(world.main, tip).ok_or("merged a conflict")?;
    require(merged != *base, "merged nothing")?;
    for (slot, (_, _, image)) in SLOTS.into_iter().enumerate() {
        let ([old, new], now) =
            ([base, &merged].map(|all| fleet::value(all, slot)), &world.images[image]);
        if old != new {
            let digest = |image: &fleet::Image| image.pushes[usize::from(new)];
            require(old < new, "merged a downgrade")?;
            require(!now.is_down && now.minors.contains(&new), "merged a tag that is not served")?;
            require(digest(now) == digest(&checked[image]), "merged what was not checked")?;
            let is_ruled = |(ruled, minor, _): &Ruling| (*ruled, *minor) == (image, new);
            require(!world.binding.iter().any(is_ruled), "merged what was declined or reverted")?;
        }
    }
    Ok(())
}

/// Whether a ruling keeps this version of an image from being offered, by any automation.
fn holds(world: &World, rulings: &BTreeSet<Ruling>, offer: (usize, u8)) -> bool {
    let is_in_use = slots(offer.0).any(|slot| fleet::value(world.base(), slot) == offer.1);
    rulings
        .iter()
        .any(|(image, minor, merged)| (*image, *minor) == offer && !(*merged && is_in_use))
}

/// After a pass in which nobody else acted, as is the next.
pub fn nothing_offered_again(before: &World, after: &World) -> Verdict {
    for Request { pull, .. } in after.open() {
        let earlier = before.requests.get(position(pull.number));
        let is_new =
            |offer: &(usize, u8)| !earlier.is_some_and(|one| one.has_shown.contains(offer));
        let is_held = |offer| holds(after, &after.binding, offer);
        let is_offered = shown(pull).into_iter().filter(is_new).any(is_held);
        require(!is_offered, "offered again what was declined or reverted")?;
    }
    Ok(())
}

pub fn no_bump_dropped(before: &World, after: &World) -> Verdict {
    let (base, history) = (before.base(), &before.history);
    let is_kept = |Request { pull, .. }: &&Request| {
        !before.is_edited(&pull.head)
            && after.requests[position(pull.number)].pull.state != PullState::Merged
    };
    for Request { pull, .. } in before.open().filter(is_kept) {
        let tip = before.branches[&pull.head];
        for (slot, (file, _, image)) in SLOTS.into_iter().enumerate() {
            let is_failing = (before.images[image].is_down && !before.is_suspended())
                || [file, POLICIES[image], AUTOMATION]
                    .iter()
                    .any(|file| fleet::is_broken(base, file));
            let value = |files| fleet::value(files, slot);
            if is_failing && value(history.fork(before.main, tip)) == value(base) {
                let now = after.branches.get(&pull.head).map(|&tip| after.history.files(tip));
                let was = value(history.files(tip));
                let is_moot = before.was_split && was == value(base);
                require(is_moot || now.map(value) == Some(was), "dropped a bump")?;
            }
        }
    }
    Ok(())
}

/// All that a person can see of the bot's work.
pub fn appearance(world: &World) -> String {
    let branches = world.branches.iter().filter(|(name, _)| !world.is_merged(name));
    // A branch is not rebuilt while merging it gives the right files, so its base may be older.
    let branches = branches.map(|(name, &tip)| {
        (name, world.history.merge(world.main, tip).ok_or_else(|| world.history.files(tip)))
    });
    let describe = |Request { pull, has_label, .. }: &Request| {
        // A label may come too late for a merge.
        if pull.state == PullState::Merged {
            return format!("{} {:?}", pull.head, shown(pull));
        }
        format!("{} {:?} {} {} {has_label}", pull.head, pull.state, pull.title, pull.body)
    };
    let requests: BTreeSet<_> = world.requests.iter().map(describe).collect();
    format!("{:?} {} {requests:?}", branches.collect::<Vec<_>>(), world.requests.len())
}

/// After an undisturbed pass in which nothing failed.
pub fn settled(world: &World) -> Verdict {
    let name = world.automation();
    let (own, others): (Vec<_>, Vec<_>) =
        world.open().partition(|open| open.pull.head.contains(name));
    if world.branches.keys().any(|one| one.contains(name) && world.is_edited(one)) {
        let is_told = |Request { pull, .. }: &&Request| {
            !world.is_edited(&pull.head) || pull.body.contains("**Paused:**")
        };
        return require(own.iter().all(is_told), "did not pause on an edited branch");
    }
    let may_stay = |open: &&Request| open.wiped || world.is_edited(&open.pull.head);
    require(others.iter().all(may_stay), "left the request of an automation that is gone")?;

    let offers: Vec<_> = own.iter().flat_map(|open| shown(&open.pull)).collect();
    for (image, choice) in world.images.iter().map(fleet::Image::choice).enumerate() {
        let in_use =
            slots(image).filter(|&slot| fleet::value(world.base(), slot) == choice).count();
        let is_in = |rulings| holds(world, rulings, (image, choice));
        require(offers.iter().filter(|offer| offer.0 == image).count() < 2, "offered twice")?;
        if offers.contains(&(image, choice)) {
            require(!is_in(&world.binding), "offered what was declined or reverted")?;
        } else {
            let is_due = in_use < slots(image).count() && !is_in(&world.possible);
            require(!is_due, "held back what nobody declined")?;
        }
    }
    own.into_iter().try_for_each(|request| is_up_to_date(world, request))
}

fn is_up_to_date(world: &World, request: &Request) -> Verdict {
    let Request { pull, has_label, unlabelled, wiped, .. } = request;
    let (mut wanted, settings) = (world.base().clone(), &world.base()[SETTINGS]);
    let mut may_repeat = false;
    for (image, minor) in shown(pull) {
        require(world.images[image].choice() == minor, "the table is out of date")?;
        let goes_back = slots(image).any(|slot| fleet::value(world.base(), slot) > minor);
        slots(image).for_each(|slot| fleet::set_value(&mut wanted, slot, minor));
        let was_merged =
            |(ruled, version, merged): &Ruling| (*ruled, *version, *merged) == (image, minor, true);
        may_repeat |= world.possible.iter().any(was_merged);
        let part = pull.head.split_once("--").map(|(_, part)| part.split('-').next().unwrap());
        let home = match settings {
            _ if settings.contains("split: image") => Some(IMAGES[image]),
            _ if settings.contains("split: major") && goes_back => Some("major"),
            _ => None,
        };
        require(part == home, "offered on the wrong branch")?;
    }
    let merged = world.history.merge(world.main, world.branches[&pull.head]);
    require(wanted != *world.base(), "left a request with nothing to offer")?;
    require(merged == Some(wanted), "the branch does not merge to the base plus the offers")?;
    require(pull.state == PullState::Open && !is_ticked(pull), "did not start over")?;
    require(may_repeat || qualifies(world, request).is_err(), "did not merge")?;
    require(*has_label || *unlabelled || *wiped, "did not add the label")
}
