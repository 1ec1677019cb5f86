// An intrusive doubly linked list: it never allocates, and an item leaves it in constant time.
#pragma once

#include "base/immovable.hpp"

namespace weft::base {

// Derive from Link to be listed. An item is in one list at most, and leaves it when destroyed.
class Link : Immovable {
 public:
  Link() = default;
  ~Link() { unlink(); }

  bool linked() const { return next_ != this; }

  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = this;
    next_ = this;
  }

 private:
  template <class>
  friend class List;

  Link* previous_ = this;
  Link* next_ = this;
};

template <class Item>
class List {
 public:
  bool empty() const { return !end_.linked(); }

  // These return null where there is no such item.
  Item* first() const { return item_at(end_.next_); }
  Item* last() const { return item_at(end_.previous_); }
  Item* after(const Item& item) const { return item_at(static_cast<const Link&>(item).next_); }

  void push_back(Item& item) {
    Link& link = item;
    link.previous_ = end_.previous_;
    link.next_ = &end_;
    end_.previous_->next_ = &link;
    end_.previous_ = &link;
  }

  Item* pop_front() {
    Item* item = first();
    if (item != nullptr) {
      static_cast<Link*>(item)->unlink();
    }
    return item;
  }

 private:
  Item* item_at(Link* link) const { return link == &end_ ? nullptr : static_cast<Item*>(link); }

  Link end_;
};

}  // namespace weft::base
